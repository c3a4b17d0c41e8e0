// Tagged builds only with the tag "extra".
package main

import "fmt"

func main() { fmt.Println(word) }
