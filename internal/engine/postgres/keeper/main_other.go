//go:build !linux

package keeper

import (
	"errors"
	"os/exec"
)

func startInNewSession(*exec.Cmd) error {
	return errors.New("recording needs Linux; record there, and open the trace anywhere")
}
