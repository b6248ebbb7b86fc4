"""From a scan's measurements to the smallest causes that explain them."""
