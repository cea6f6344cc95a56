// Package shallow copies messages one level deep, for code that changes a few
// fields and must carry over the rest, whatever the schema adds.
package shallow

// Copy returns a message with the same fields as m. The protobuf runtime keeps
// caches in a message, so no other goroutine may be marshaling m meanwhile.
func Copy[M any](m *M) *M {
	copied := *m
	return &copied
}
