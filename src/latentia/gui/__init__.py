"""The workbench. It holds no statistics: it writes calls to the library, and shows their results.

`server` and `guard` serve `page` to one user. Each tab has a `session`, whose `worker` process
runs the actions of `bench`.
"""
