module github.com/parley-a2a/parley/tools

go 1.26.0
