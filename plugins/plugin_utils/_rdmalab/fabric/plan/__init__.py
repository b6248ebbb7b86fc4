"""The cabling plan: reading it, and comparing it with the fabric as it was built.

sheets.py, columns.py, graphviz.py -> reading.py -> CablingPlan
CablingPlan + built.py -> devices.py, ports.py -> matching.py -> comparison.py, with moves.py -> Cabling
"""
