// Package hosttest is for the back ends' tests of large jobs, on Linux. It spreads ranks over hosts
// that are network namespaces, which needs root, and counts their liveness sockets. To the
// launcher the ranks are still on one host.
package hosttest
