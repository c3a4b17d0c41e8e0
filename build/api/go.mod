module github.com/weft-hpc/weft/build/api

go 1.25.0

require golang.org/x/exp v0.0.0-20250620022241-b7579e27df2b

require (
	golang.org/x/tools v0.44.0 // indirect
	golang.org/x/tools/go/packages/packagestest v0.1.1-deprecated // indirect
)
