module github.com/parley-a2a/parley

go 1.26.0

require github.com/tidwall/btree v1.8.2 // indirect
