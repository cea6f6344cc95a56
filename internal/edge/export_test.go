package edge

// Serves reports whether method is a JSON-RPC method of either version.
func Serves(method string) bool {
	return operationsV10[method] != nil || operationsV03RPC[method] != nil
}
