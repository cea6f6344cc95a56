package main

func Example() {
	main()
	// Output:
	// planner: asked to plan, may [plan read search]
	// researcher: asked to search, may [read search]
	// archive: asked to read, may [read]
	// audit: 3 signed records link, and match the chain
	// refused: SCOPE_NOT_PERMITTED: this agent's policy does not allow "delete"
}
