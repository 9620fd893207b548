#!/bin/sh
cat > /app/rotate.sh <<'END'
#!/bin/sh
number=$2
while [ $((number -= 1)) -gt 0 ]; do
  [ ! -e "$1.$number" ] || mv "$1.$number" "$1.$((number + 1))"
done
mv "$1" "$1.1"
: > "$1"
END
