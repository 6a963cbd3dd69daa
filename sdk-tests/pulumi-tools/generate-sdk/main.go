// Command generate-sdk writes an SDK with Pulumi's own generator.
//
// `pulumi package gen-sdk` reaches the same functions through a language host, and the hosts are not published as
// versioned Go modules.
//
//	generate-sdk python|nodejs|go SCHEMA FOLDER
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const (
	tool        = "Pulumi's SDK generator"
	pulumiGoSDK = "github.com/pulumi/pulumi/sdk/v3"
)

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
		return errors.New("usage: generate-sdk python|nodejs|go SCHEMA FOLDER")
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
	// The schema refers to no other package, so there is nothing to load.
	pkg, diagnostics, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	return pkg, errors.Join(append(diagnostics.Errs(), err)...)
}

func generate(language string, pkg *schema.Package) (files, error) {
	switch language {
	case "python":
		return python.GeneratePackage(tool, pkg, nil, nil)
	case "nodejs":
		return nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
	case "go":
		return generateGo(pkg)
	}
	return nil, fmt.Errorf("there is no generator for %q", language)
}

// generateGo adds a go.mod, which asks for the version of Pulumi that the generator comes from.
func generateGo(pkg *schema.Package) (files, error) {
	sdk, err := golang.GeneratePackage(tool, pkg, nil)
	if err != nil {
		return nil, err
	}
	info, _ := pkg.Language["go"].(golang.GoPackageInfo)
	if info.ImportBasePath == "" {
		return nil, errors.New("the schema has no language.go.importBasePath")
	}
	version, err := linkedVersion(pulumiGoSDK)
	if err != nil {
		return nil, err
	}
	module := path.Dir(info.ImportBasePath)
	sdk["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo 1.26\n\nrequire %s %s\n", module, pulumiGoSDK, version)
	return sdk, nil
}

func linkedVersion(module string) (string, error) {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == module {
				return dependency.Version, nil
			}
		}
	}
	return "", fmt.Errorf("this program does not know its version of %s", module)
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
