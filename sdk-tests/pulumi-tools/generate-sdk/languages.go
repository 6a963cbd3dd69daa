package main

import (
	"errors"
	"fmt"
	"path"
	"runtime/debug"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const pulumiGoSDK = "github.com/pulumi/pulumi/sdk/v3"

// The schema refers to no other package, so there is nothing to load.
var loader = schema.NewNullLoader()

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
