// Runs the Go example through the Automation API, which needs no language host. The tests copy this file next to it.
// It is a test file only so that TestMain can take the place of the example's main.

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

func TestMain(*testing.M) {
	if err := drive(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func drive(ctx context.Context, verb string, flags []string) error {
	stack, err := auto.SelectStackInlineSource(ctx, "dev", "demo", program, auto.WorkDir("."))
	if err != nil {
		return err
	}
	switch verb {
	case "preview":
		options := []optpreview.Option{optpreview.ProgressStreams(os.Stdout)}
		if slices.Contains(flags, "--expect-no-changes") {
			options = append(options, optpreview.ExpectNoChanges())
		}
		_, err = stack.Preview(ctx, options...)
	case "up":
		_, err = stack.Up(ctx, optup.ProgressStreams(os.Stdout))
	case "destroy":
		_, err = stack.Destroy(ctx, optdestroy.ProgressStreams(os.Stdout))
	default:
		err = fmt.Errorf("%q is not preview, up or destroy", verb)
	}
	return err
}
