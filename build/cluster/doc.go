// Package cluster tests jobs on several hosts, and under real launchers. It has
// only tests, which need Linux and root.
//
// A host is a set of network, mount and UTS namespaces, and the switch between
// hosts is a bridge in another. They have no names, and vanish with the test's
// process. Nothing here touches the machine's own interfaces.
package cluster
