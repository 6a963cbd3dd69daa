package main

import (
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"

	dotnet "github.com/pulumi/pulumi-dotnet/pulumi-language-dotnet/v3/codegen"
	"github.com/pulumi/pulumi-java/pkg/codegen/java"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// This version of Pulumi has no loader that loads nothing. With none, it uses its default.
var loader schema.Loader

func generate(language string, pkg *schema.Package) (files, error) {
	switch language {
	case "java":
		// A local SDK is what `pulumi package add` makes: sources and resources for the program's own build.
		const local, legacyBuildFiles = true, false
		return java.GeneratePackage(tool, pkg, nil, nil, local, legacyBuildFiles)
	case "dotnet":
		return generateDotnet(pkg)
	}
	return nil, fmt.Errorf("there is no generator for %q", language)
}

// generateDotnet serves an empty icon, since the generator downloads one and fails without a network.
func generateDotnet(pkg *schema.Package) (files, error) {
	icon := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		if err := png.Encode(response, image.NewNRGBA(image.Rect(0, 0, 64, 64))); err != nil {
			panic(http.ErrAbortHandler)
		}
	}))
	defer icon.Close()
	pkg.LogoURL = icon.URL
	return dotnet.GeneratePackage(tool, pkg, nil, nil)
}
