// Package keeper runs a scratch PostgreSQL cluster that cannot outlive its owner.
//
// The keeper is this same program, started again in a session of its own. It
// makes the cluster's folder, runs initdb and is the server's parent. When its
// standard input closes, as it does however the owner ends, it stops the server
// and removes the folder.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// Facts about every scratch cluster. The files are in its folder.
const (
	Superuser   = "postgres"
	DataFolder  = "data"
	LogFile     = "server.log"
	ServiceFile = "pg_service.conf" // defines Service, with no settings
	Service     = "scratch"
)

// A process is the keeper if it has both of these.
const (
	roleVariable = "QTRACE_KEEPER"
	roleArgument = "keep-scratch-cluster"
)

// Config says what cluster to run.
type Config struct {
	// BinDirs are installations, of which the first within reach is used.
	BinDirs []string
	// Settings are the server's, each as NAME=VALUE.
	Settings []string
	// Wrapper is a command that runs the server.
	Wrapper []string
}

// report is the keeper's one message to its owner.
type report struct {
	Dir, BinDir string
	Error       string
}

// Keeper is the owner's hold on a running cluster.
type Keeper struct {
	// Dir holds the cluster and its socket. Its name needs no quoting.
	Dir    string
	BinDir string
	close  func() error
}

// Start returns once the server accepts connections. launch takes the place of
// starting the keeper in a new session, and may be nil.
func Start(ctx context.Context, config Config, launch func(*exec.Cmd) error) (*Keeper, error) {
	if launch == nil {
		launch = startInNewSession
	}
	cmd, lifeline, reports, err := spawn(launch)
	if err != nil {
		return nil, fmt.Errorf("cannot start the scratch server's keeper: %w", err)
	}
	defer reports.Close()
	keeper := &Keeper{}
	keeper.close = sync.OnceValue(func() error {
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("the scratch server's keeper failed (%w); remove %s if it is still there", err, keeper.Dir)
		}
		return nil
	})

	var ready report
	stop := context.AfterFunc(ctx, func() { lifeline.Close() })
	if err = json.NewEncoder(lifeline).Encode(config); err == nil {
		err = json.NewDecoder(reports).Decode(&ready)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err != nil:
		err = errors.New("the scratch server's keeper ended unexpectedly; run again, or use --dsn")
	case ready.Error != "":
		err = errors.New(ready.Error)
	}
	if err != nil {
		keeper.Close()
		return nil, err
	}
	keeper.Dir, keeper.BinDir = ready.Dir, ready.BinDir
	return keeper, nil
}

// Close returns once the server has stopped and its folder is gone.
func (k *Keeper) Close() error { return k.close() }

// spawn starts the keeper, and returns our ends of its input and output.
func spawn(launch func(*exec.Cmd) error) (cmd *exec.Cmd, lifeline, reports *os.File, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, nil, err
	}
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer stdin.Close()
	reports, stdout, err := os.Pipe()
	if err != nil {
		lifeline.Close()
		return nil, nil, nil, err
	}
	defer stdout.Close()

	cmd = exec.Command(self, roleArgument)
	cmd.Env = append(os.Environ(), roleVariable+"=1")
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if err := launch(cmd); err != nil {
		lifeline.Close()
		reports.Close()
		return nil, nil, nil, err
	}
	return cmd, lifeline, reports, nil
}
