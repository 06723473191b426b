#!/bin/sh
# Holds the AVX-512 (VNNI) kernels to the plain ones on a Tiger Lake emulated by Bochs, after checking that isolab
# chooses them there. `isolab doctor` and every CPU unit test must pass too, unless the last argument is `kernels`.
#
#     tools/emulate/avx512.sh VMLINUZ ISOLAB UNIT_TESTS [all|kernels]
#
# VMLINUZ is an x86-64 Linux kernel, such as the one in a Debian linux-image-*-cloud-amd64 package (unpack it with
# `dpkg-deb -x`). UNIT_TESTS is the executable that `cargo test --release --lib --no-run` names.
# Needs Debian's bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage cpio busybox-static binutils.
#
# BF16 is left out: Bochs 2.7 lacks it, and 3.0 scales the short displacements of vdpbf16ps wrongly.
set -eu
case $#:${4-} in
4:kernels) checks='/isolab doctor | /busybox grep ^kernels && /unit-tests --color never engine::cpu::kernels' ;;
3: | 4:all) checks='/isolab doctor && /unit-tests --color never engine::cpu' ;;
*) echo "usage: $0 VMLINUZ ISOLAB UNIT_TESTS [all|kernels]" >&2; exit 2 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

mkdir "$work/cd" "$work/root" "$work/root/proc" "$work/root/tmp"
cp "$1" "$work/cd/vmlinuz"
strip -o "$work/root/isolab" "$2"
strip -o "$work/root/unit-tests" "$3"
cp -R /bin/busybox "$(dirname "$0")/../../fixtures" "$work/root"
ldd "$2" "$3" | sed -n 's|^[[:space:]][^/]*\(/[^ ]*\) .*|\1|p' | sort -u | xargs cp -L --parents -t "$work/root"
cd "$work"

cat > root/init <<END
#!/busybox sh
/busybox mount -t proc proc /proc
$checks && echo 'guest passed'
/busybox sleep 1 # lets the serial port drain
/busybox reboot -f
END
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) > cd/initrd

# The guest ends in a triple fault. Compacted XSAVE is off, as Linux drops AVX if it distrusts the sizes reported.
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 cd
echo 'default vmlinuz initrd=initrd console=ttyS0,115200 quiet mitigations=off cryptomgr.notests' \
    'acpi=off reboot=t panic=-1 clearcpuid=xsaves,xsavec,pku,fsrm' > cd/isolinux.cfg
genisoimage -quiet -o cd.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd

cat > bochsrc <<'END'
cpu: model=tigerlake, ips=200000000, reset_on_triple_fault=0
memory: guest=768, host=768
ata0-master: type=cdrom, path=cd.iso, status=inserted
boot: cdrom
romimage: file=$BXSHARE/BIOS-bochs-latest
vgaromimage: file=$BXSHARE/VGABIOS-lgpl-latest
com1: enabled=1, mode=file, dev=console
display_library: term
sound: driver=dummy
speaker: enabled=0
panic: action=fatal
log: bochs.log
END
# Debian's 2.7 starts in its debugger. Bochs exits non-zero on the triple fault, so the console decides.
printf 'continue\nquit\n' > debugger
TERM=vt100 timeout --foreground -s KILL 1800 bochs -q -f bochsrc -rc debugger < /dev/null > screen 2>&1 || true
[ -s console ] || { tail screen bochs.log >&2; exit 1; }
tr -d '\r' < console | tee output
for line in 'kernels  *avx512$' 'test .*every_instruction_set_here.* ok$' 'guest passed$'; do
    grep -q "^$line" output || { echo "the guest printed no line that matches: $line" >&2; exit 1; }
done
