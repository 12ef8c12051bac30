"""What firmware is built and checked against: tables, a C header and golden vectors."""
