module github.com/parley-a2a/parley

go 1.26.0
