#!/busybox sh
# The first program of a micro-VM: mounts the runtime's disk, and runs Python on the port to the host.
set -e
/busybox mkdir -p /bin /dev /proc /disk
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
if grep -qw workings.probe /proc/cmdline; then
  echo workings-booted
  reboot -f
fi

mount -t devtmpfs dev /dev
for module in /modules/*; do
  [ ! -e "$module" ] || insmod "$module"
done
until [ -e /dev/vda ] && [ -e /dev/vport*p1 ]; do sleep 0.05; done
port=$(echo /dev/vport*p1)

mount -t ext4 -o ro,nosuid,nodev /dev/vda /disk
mount -t proc -o nosuid,nodev,noexec proc /disk/proc
mount -t sysfs -o ro,nosuid,nodev,noexec sys /disk/sys
for folder in run mnt; do mount -t tmpfs -o mode=755,nosuid,nodev $folder /disk/$folder; done
mount -t tmpfs -o mode=755,nosuid,size=64k dev /disk/dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /disk/dev
ln -s /proc/self/fd /disk/dev/fd
ln -s fd/0 /disk/dev/stdin
ln -s fd/1 /disk/dev/stdout
ln -s fd/2 /disk/dev/stderr

hostname sandbox
ip link set lo up
echo 1 >/proc/sys/kernel/modules_disabled
echo 0 >/proc/sys/user/max_user_namespaces || true

# The port can be opened only once.
exec <>"$port" >&0
exec env -i LANG=C.UTF-8 /bin/switch_root /disk "$(cat /disk/opt/workings/python)" -s -c "$(cat /bootstrap.py)"
