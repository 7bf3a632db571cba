package config

import (
	"cmp"
	"net"
	"strconv"
	"strings"
)

func listen(into *string) value {
	return scalar(object{"type": []string{"string", "integer", "boolean"}}, func(n node, text string) *Error {
		if text = strings.TrimSpace(text); isOff(text) {
			*into = ""
			return nil
		}
		if !strings.Contains(text, ":") {
			text = ":" + text
		}
		host, port, err := net.SplitHostPort(text)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return n.invalid("an address", "write a port such as 9187 for this machine only, or 0.0.0.0:9187 for the network")
		}
		*into = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		return nil
	})
}
