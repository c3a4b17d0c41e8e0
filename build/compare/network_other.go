//go:build !linux

package main

import "errors"

var errNoNamespaces = errors.New("-hosts needs Linux, for its namespaces")

func newHost() (host, error) { return host{}, errNoNamespaces }

func (host) killPrograms() {}

func (host) within(func() error) error { return errNoNamespaces }
