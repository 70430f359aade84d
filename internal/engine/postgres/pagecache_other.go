//go:build !linux

package postgres

import "errors"

func dropFromPageCache([]string) error { return errors.New("that takes Linux") }
