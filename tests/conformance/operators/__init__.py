"""The operator suite: its cases (cases.txt), their models, and the table in docs/operators.md."""
