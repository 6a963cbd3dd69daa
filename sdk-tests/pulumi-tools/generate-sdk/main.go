// Command generate-sdk writes an SDK with Pulumi's own generator.
//
// `pulumi package gen-sdk` reaches the same functions through a language host, and not every host is published as a
// versioned Go module. The module java-dotnet links to this file, and has its own languages.go.
//
//	generate-sdk LANGUAGE SCHEMA FOLDER
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const tool = "Pulumi's SDK generator"

// files holds contents by relative path.
type files = map[string][]byte

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "generate-sdk:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) != 3 {
		return errors.New("usage: generate-sdk LANGUAGE SCHEMA FOLDER")
	}
	language, source, folder := arguments[0], arguments[1], arguments[2]
	pkg, err := load(source)
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	sdk, err := generate(language, pkg)
	if err != nil {
		return err
	}
	return write(sdk, folder)
}

// load reads a schema and checks it against Pulumi's rules.
func load(source string) (*schema.Package, error) {
	text, err := os.ReadFile(source)
	if err != nil {
		return nil, err
	}
	var spec schema.PackageSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	pkg, diagnostics, err := schema.BindSpec(spec, loader, schema.ValidationOptions{})
	return pkg, errors.Join(append(diagnostics.Errs(), err)...)
}

func write(sdk files, folder string) error {
	for name, content := range sdk {
		file := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
