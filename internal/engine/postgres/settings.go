package postgres

import "context"

// keepSettings saves the server's settings with the trace, just before it is recorded.
func (r *run) keepSettings(context.Context) {}
