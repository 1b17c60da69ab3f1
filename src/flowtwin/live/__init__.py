"""The department as it is now, judged from its log so far and nothing later."""
