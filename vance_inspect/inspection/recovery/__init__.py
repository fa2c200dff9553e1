"""Follows a client from each interruption until its session, tools and answers are restored.

`watcher` notes what the client has on a connection, and starts a `Recovery` when that is lost.
`clients` finds the logins and the new connection that belong to it. The `Recovery` times the steps,
and `progress` turns their outcome into one finding and one `Interruption`.
"""
