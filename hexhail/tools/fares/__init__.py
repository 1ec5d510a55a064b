"""`hexhail fares check`: compares a tariff with what past trips were charged."""
