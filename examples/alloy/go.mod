module github.com/weft-hpc/weft/examples/alloy

go 1.25.0

require (
	github.com/stretchr/testify v1.11.1
	github.com/weft-hpc/weft v0.0.0
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	golang.org/x/sys v0.43.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)

replace github.com/weft-hpc/weft => ../..

tool github.com/weft-hpc/weft/cmd/weft
