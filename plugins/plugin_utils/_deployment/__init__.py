"""The control node's side of deployment: what hosts are sent, the leader, and the ways to reach it."""
