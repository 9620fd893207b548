#!/bin/sh
cat > /app/errors.sh <<'END'
#!/bin/sh
awk '
  $9 ~ /^5/ { sub(/\?.*/, "", $7); count[$7]++ }
  END { for (path in count) print count[path], path }
' "$1" | sort -k1,1nr -k2,2 | head -n 3
END
