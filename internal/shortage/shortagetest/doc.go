// Package shortagetest lets a test use up its process's file descriptors, on Linux.
package shortagetest
