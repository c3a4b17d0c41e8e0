package comm_test

import (
	"fmt"
	"log"

	"github.com/weft-hpc/weft/fabric/comm"
)

func ExampleLayout_Len() {
	face := comm.Subarray([]int{4, 5, 6}, []int{4, 1, 6}, []int{0, 2, 0})
	fmt.Println(face.Len())
	// Output: 24
}

// The runs of a block say where its rows go in a file of the whole array.
func ExampleLayout_Runs() {
	block := comm.Subarray([]int{4, 10}, []int{2, 3}, []int{1, 5})
	for offset, length := range block.Runs() {
		fmt.Println(length, "elements at", offset)
	}
	// Output:
	// 3 elements at 15
	// 3 elements at 25
}

func ExamplePack() {
	matrix := []int{
		1, 2, 3,
		4, 5, 6,
	}
	column := comm.Strided(2, 1, 3)
	packed := make([]int, column.Len())
	if err := comm.Pack(packed, matrix[1:], column); err != nil {
		log.Fatal(err)
	}
	fmt.Println(packed)
	// Output: [2 5]
}

func ExampleUnpack() {
	matrix, diagonal := make([]int, 9), comm.Strided(3, 1, 4)
	if err := comm.Unpack(matrix, []int{1, 2, 3}, diagonal); err != nil {
		log.Fatal(err)
	}
	fmt.Println(matrix)
	// Output: [1 0 0 0 2 0 0 0 3]
}
