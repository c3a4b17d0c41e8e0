package main

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// declarations returns Go source for all that another package can observe of pkg.
func declarations(pkg *types.Package) string {
	d := &declarer{pkg: pkg, imports: map[string]bool{}}
	var body strings.Builder
	declared := map[string]bool{}
	pending := slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !pkg.Scope().Lookup(name).Exported() })
	for ; len(pending) > 0; pending = pending[1:] {
		if declared[pending[0]] {
			continue
		}
		declared[pending[0]] = true
		text := d.object(pkg.Scope().Lookup(pending[0]))
		for _, m := range ownName.FindAllStringSubmatch(text, -1) {
			pending = append(pending, m[1]) // an unexported type may be in the open
		}
		body.WriteString(ownName.ReplaceAllString(text, "$1") + "\n")
	}

	header := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		header += fmt.Sprintf("import %q\n", path)
	}
	return header + "\n" + body.String()
}

// Types of the package itself are printed with this qualifier, so as to find them.
const own = "§"

var ownName = regexp.MustCompile(own + `\.(\w+)`)

type declarer struct {
	pkg     *types.Package
	imports map[string]bool
}

func (d *declarer) typ(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == d.pkg {
			return own
		}
		d.imports[p.Path()] = true
		return p.Name()
	})
}

func (d *declarer) object(obj types.Object) string {
	switch obj := obj.(type) {
	case *types.Const:
		if basic, ok := obj.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			return fmt.Sprintf("const %s = %s", obj.Name(), obj.Val().ExactString())
		}
		return fmt.Sprintf("const %s %s = %s", obj.Name(), d.typ(obj.Type()), obj.Val().ExactString())
	case *types.Func:
		return "func " + d.signature(obj)
	case *types.TypeName:
		if alias, ok := obj.Type().(*types.Alias); ok {
			return fmt.Sprintf("type %s%s = %s", obj.Name(), d.typeParams(alias.TypeParams()), d.typ(alias.Rhs()))
		}
		return d.named(obj.Type().(*types.Named))
	default:
		return fmt.Sprintf("var %s %s", obj.Name(), d.typ(obj.Type()))
	}
}

func (d *declarer) signature(f *types.Func) string {
	return f.Name() + strings.TrimPrefix(d.typ(f.Type()), "func")
}

func (d *declarer) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for p := range list.TypeParams() {
		params = append(params, p.Obj().Name()+" "+d.typ(p.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}

func (d *declarer) named(t *types.Named) string {
	text := fmt.Sprintf("type %s%s %s", t.Obj().Name(), d.typeParams(t.TypeParams()), d.underlying(t.Underlying()))
	methods := slices.SortedFunc(t.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) })
	for _, m := range methods {
		if m.Exported() || d.seals(m.Name()) {
			text += fmt.Sprintf("\nfunc (%s) %s", d.typ(m.Signature().Recv().Type()), d.signature(m))
		}
	}
	return text
}

// seals reports whether an exported interface has a method of this name, so that
// it decides which types implement that.
func (d *declarer) seals(method string) bool {
	return slices.ContainsFunc(d.pkg.Scope().Names(), func(name string) bool {
		obj := d.pkg.Scope().Lookup(name)
		found, _, _ := types.LookupFieldOrMethod(obj.Type(), false, d.pkg, method)
		return obj.Exported() && types.IsInterface(obj.Type()) && found != nil
	})
}

// underlying puts each field or method on a line of its own.
func (d *declarer) underlying(t types.Type) string {
	var body strings.Builder
	switch t := t.(type) {
	case *types.Struct:
		hidden := false
		for f := range t.Fields() {
			switch {
			case f.Embedded() && (f.Exported() || promotes(f.Type())):
				fmt.Fprintln(&body, d.typ(f.Type()))
			case f.Exported():
				fmt.Fprintln(&body, f.Name(), d.typ(f.Type()))
			default:
				hidden = true
			}
		}
		// One blank field stands for the unexported ones.
		if hidden && types.Comparable(t) {
			body.WriteString("_ struct{}\n")
		} else if hidden {
			body.WriteString("_ func() // not comparable\n")
		}
		return "struct {\n" + body.String() + "}"
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			fmt.Fprintln(&body, d.typ(embedded))
		}
		for m := range t.ExplicitMethods() {
			fmt.Fprintln(&body, d.signature(m))
		}
		return "interface {\n" + body.String() + "}"
	}
	return d.typ(t)
}

// promotes reports whether embedding t gives a struct an exported method or field.
func promotes(t types.Type) bool {
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem()
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for m := range types.NewMethodSet(receiver).Methods() {
			if m.Obj().Exported() {
				return true
			}
		}
	}
	s, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(s.Fields()), (*types.Var).Exported)
}
