#!/bin/sh
cat > /app/newer.sh <<'END'
#!/bin/sh
awk -v a="$1" -v b="$2" 'BEGIN {
  parts = split(a, x, ".") + split(b, y, ".")
  for (i = 1; i <= parts; i++) if (x[i] + 0 != y[i] + 0) exit x[i] + 0 < y[i] + 0
  exit 1
}'
END
