"""Reading topologies, and finding routes in them."""
