package knockout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// declaration is a function, a method or a constant at the top of a file.
type declaration struct {
	path     string
	source   []byte
	file     *token.File
	function *ast.FuncDecl
	value    ast.Expr // of a constant
}

// index finds declarations by "name" or "Type.method", with or without
// "package:" in front.
type index map[string][]declaration

// readIndex keeps the product's declarations apart from those of the tests.
func readIndex(t *testing.T) (product, tests index) {
	product, tests = index{}, index{}
	top, err := filepath.Abs(root)
	must(t, err)
	for _, dir := range []string{"internal", "test/sim"} {
		must(t, filepath.WalkDir(filepath.Join(top, dir), func(path string, _ fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case strings.HasSuffix(path, "_test.go"):
				return tests.add(path)
			case strings.HasSuffix(path, ".go") && dir == "internal":
				return product.add(path)
			}
			return nil
		}))
	}
	return product, tests
}

func (x index) add(path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	files := token.NewFileSet()
	parsed, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	put := func(name string, function *ast.FuncDecl, value ast.Expr) {
		for _, key := range []string{name, parsed.Name.Name + ":" + name} {
			x[key] = append(x[key], declaration{path, source, files.File(parsed.Pos()), function, value})
		}
	}
	for _, decl := range parsed.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			put(receiver(decl)+decl.Name.Name, decl, nil)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.CONST {
					for i, value := range spec.Values {
						put(spec.Names[i].Name, nil, value)
					}
				}
			}
		}
	}
	return nil
}

// receiver is "Type." for a method.
func receiver(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return ""
	}
	for node := range ast.Preorder(f.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name + "."
		}
	}
	return ""
}

func (x index) find(t *testing.T, name string) declaration {
	t.Helper()
	if n := len(x[name]); n != 1 {
		t.Fatalf("%s is declared %d times, want once: correct the name in table_test.go, or put PACKAGE: before it", name, n)
	}
	return x[name][0]
}

func (d declaration) text(n ast.Node) string {
	return string(d.source[d.file.Offset(n.Pos()):d.file.Offset(n.End())])
}

// splice is the file with text in place of a part of it.
func (d declaration) splice(from, to token.Pos, text string) []byte {
	return slices.Concat(d.source[:d.file.Offset(from)], []byte(text), d.source[d.file.Offset(to):])
}

// edit gives the declaration's file with the rule taken out, or nil if the
// declaration is of the wrong kind.
type edit func(declaration) []byte

// doesNothing makes a function return zero values at once. Its body stays below,
// so that every import is still used.
func doesNothing(d declaration) []byte {
	if d.function == nil {
		return nil
	}
	var zeros []string
	if results := d.function.Type.Results; results != nil {
		for _, field := range results.List {
			zeros = append(zeros, slices.Repeat([]string{"*new(" + d.text(field.Type) + ")"}, max(1, len(field.Names)))...)
		}
	}
	return d.returning(strings.Join(zeros, ", "))
}

// saysYes makes a function return true at once.
func saysYes(d declaration) []byte {
	if d.function == nil || d.function.Type.Results.NumFields() != 1 || d.text(d.function.Type.Results.List[0].Type) != "bool" {
		return nil
	}
	return d.returning("true")
}

func (d declaration) returning(results string) []byte {
	start := d.function.Body.Lbrace + 1
	return d.splice(start, start, "return "+results+";")
}

// isRaised makes a limit a hundred times as large.
func isRaised(d declaration) []byte {
	if d.value == nil {
		return nil
	}
	return d.splice(d.value.Pos(), d.value.End(), "100 * ("+d.text(d.value)+")")
}
