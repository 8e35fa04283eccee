"""mapkit against its peers, in one process: `python -m benchmarks [NAME...]`.

A group is a module named in `__main__.GROUPS`. Its docstring gives its method and is printed above
its table; its `run()` yields `report.Row`s.
"""
