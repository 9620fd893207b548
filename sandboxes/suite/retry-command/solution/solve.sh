#!/bin/sh
cat > /app/retry.sh <<'END'
#!/bin/sh
times=$1
shift
for _ in $(seq "$times"); do
  "$@" && exit 0
  code=$?
done
exit "$code"
END
