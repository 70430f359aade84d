package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Taking over in init makes a keeper of any program that imports this package.
// It also keeps us on the main thread, whose end is what Pdeathsig watches for.
func init() {
	if os.Getenv(roleVariable) != "" && len(os.Args) == 2 && os.Args[1] == roleArgument {
		os.Unsetenv(roleVariable)
		if err := keep(); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func startInNewSession(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// keep is the keeper's whole life. It fails only if it leaves something behind.
func keep() error {
	// Under another name, it survives whoever kills qtrace by name.
	_ = os.WriteFile("/proc/self/comm", []byte("scratch-keeper"), 0)
	// These are caught, not ignored, since the server would inherit that.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGHUP, unix.SIGPIPE)
	ctx, release := signal.NotifyContext(context.Background(), unix.SIGTERM)
	defer release()
	ctx, ownerGone := context.WithCancel(ctx)
	defer ownerGone()

	var cluster cluster
	if err := json.NewDecoder(os.Stdin).Decode(&cluster.config); err != nil {
		return nil
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		ownerGone()
	}()

	var result report
	if err := cluster.start(ctx); err != nil {
		result.Error = err.Error()
	} else {
		result.Dir, result.BinDir = cluster.folder.path, cluster.binDir
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err == nil && result.Error == "" {
		<-ctx.Done()
	}
	return cluster.remove()
}

// dropRoot changes to an unprivileged user, as PostgreSQL demands, and returns
// the name of the user that we then are.
func dropRoot() (string, error) {
	if os.Geteuid() != 0 {
		account, err := user.Current()
		if err != nil {
			return strconv.Itoa(os.Geteuid()), nil
		}
		return account.Username, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return "", errors.New("PostgreSQL will not run as root, and there is no user postgres or nobody; add one, or run qtrace as an ordinary user")
		}
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	if err = syscall.Setgroups(nil); err == nil {
		if err = syscall.Setgid(gid); err == nil {
			err = syscall.Setuid(uid)
		}
	}
	if err != nil {
		return "", fmt.Errorf("PostgreSQL will not run as root, and changing to user %s failed (%w); run qtrace as an ordinary user", account.Username, err)
	}
	return account.Username, nil
}

// firstRunnable returns the first of the installations that we may run.
func firstRunnable(binDirs []string, userName string) (string, error) {
	for _, dir := range binDirs {
		if unix.Access(filepath.Join(dir, "initdb"), unix.X_OK) == nil && unix.Access(filepath.Join(dir, "postgres"), unix.X_OK) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("the scratch server runs as user %s, who cannot reach %q; install PostgreSQL where all users can read it, such as under /opt", userName, binDirs)
}
