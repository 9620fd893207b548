#!/bin/sh
cat > /app/migrate.sh <<'END'
#!/bin/sh
cd "$1" || exit 1
touch applied
for script in $(ls *.sh | sort -n); do
  grep -qxF "$script" applied && continue
  sh "$script" || exit 1
  echo "$script" >> applied
done
END
