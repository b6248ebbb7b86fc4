---
rdmalab_soft_roce: false
