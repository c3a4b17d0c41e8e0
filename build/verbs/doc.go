// Package verbs holds the tests that need a verbs device, such as that of build/verbs/guest. They
// use only what a program can, and run on the fabrics in WEFTTEST_FABRICS.
package verbs
