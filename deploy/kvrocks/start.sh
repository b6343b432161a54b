#!/bin/sh
# For the container: Kvrocks takes its password only from a file.
set -eu
umask 077
{
  cat /etc/kvrocks/kvrocks.conf
  printf 'bind 0.0.0.0\nport 6379\ndir /var/lib/kvrocks\npidfile /tmp/kvrocks.pid\n'
  printf 'requirepass "%s"\n' "$REDIS_PASSWORD"
} > /tmp/kvrocks.conf
exec kvrocks -c /tmp/kvrocks.conf
