package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const source = `package p

const Max = 10

type Option func(*config)
type config struct{ n int }

type Opt interface{ apply() }
type Mode uint8

func (Mode) apply() {}

type Status struct {
	Tag int
	private int
}

type Window[T any] struct{ data []T }

func (w *Window[T]) Put(src []T, rank int) error { return nil }

type Fabric interface{ Send() }
type Word interface{ ~int32 | ~int64 }

func Count[T any](s Status) int { return 0 }
`

func TestChanges(t *testing.T) {
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(source string) *module {
		must(os.WriteFile(filepath.Join(dir, "p", "p.go"), []byte(source), 0o666))
		m, err := loadModule(dir)
		must(err)
		return m
	}
	for _, name := range []string{"p", "q"} {
		must(os.Mkdir(filepath.Join(dir, name), 0o777))
		must(os.WriteFile(filepath.Join(dir, name, name+".go"), []byte("package "+name), 0o666))
	}
	must(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/m\ngo 1.25\n"), 0o666))
	record := filepath.Join(dir, "record")
	must(writeRecord(record, load(source)))

	for _, c := range []struct {
		old, new string
		want     error
		names    string
	}{
		{"", "", nil, ""},
		{"private int", "other, more string", nil, ""},
		{"n int", "m int", nil, ""},
		{"func Count", "func count", errIncompatible, "Count: removed"},
		{"rank int", "rank uint", errIncompatible, "Put"},
		{"Max = 10", "Max = 11", errIncompatible, "Max"},
		{"Tag int", "Tag int64", errIncompatible, "Status.Tag"},
		{"private int", "private []int", errIncompatible, "comparable"},
		{"Send()", "Send(); Recv()", errIncompatible, "Fabric.Recv"},
		{"func (Mode) apply() {}", "", errIncompatible, "Mode"},
		{"package p", "package main\nfunc main() {}", errIncompatible, "example.com/m/p: removed"},
		{"const Max", "func New() {}\nconst Max", errUnrecorded, "New: added"},
		{"Count[T any]", "Count[T comparable]", errUnrecorded, "Count[T comparable]"},
		{"~int32 | ~int64", "~int64", errUnrecorded, "~int32"},
	} {
		var out strings.Builder
		err := check(record, load(strings.Replace(source, c.old, c.new, 1)), &out)
		if !errors.Is(err, c.want) || !strings.Contains(out.String(), c.names) {
			t.Errorf("%q to %q gives %v, want %v and %q:\n%s", c.old, c.new, err, c.want, c.names, &out)
		}
	}
}
