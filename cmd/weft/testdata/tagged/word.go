//go:build extra

package main

const word = "tagged"
