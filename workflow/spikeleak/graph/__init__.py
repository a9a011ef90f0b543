"""The one job graph, and which of its jobs must run. The rules, `status`, the estimates and the tests share it."""
