#!/bin/sh
cat > /app/backup.sh <<'END'
#!/bin/sh
mkdir -p "$2"
for file in "$1"/*.txt; do
  [ ! -f "$file" ] || cp "$file" "$2" || exit
done
END
