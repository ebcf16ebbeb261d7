# Prints what a node image holds, a fact a line. It runs in users' images, so it needs nothing but sh.
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/slurm/sbin:/opt/slurm/bin

[ -x /sbin/init ] && echo "program init"
for program in munged slurmctld slurmd slurmdbd slurmrestd mariadbd setpriv su mpicc mpirun; do
    command -v "$program" > /dev/null && echo "program $program"
done

while IFS=: read -r name _ uid gid _ || [ -n "$name" ]; do
    echo "user $name $uid $gid"
done < /etc/passwd

# The daemons come first: some clients want a slurm.conf even to print their version.
prefix=/usr
for program in slurmctld slurmd slurmdbd slurmrestd sinfo; do
    path=$(command -v "$program") || continue
    version=$("$path" -V 2> /dev/null) || continue
    echo "version $version"
    real=$(readlink -f "$path" 2> /dev/null) || real=$path
    prefix=${real%/*/*}
    break
done

for root in "$prefix" /usr/local /usr /opt/slurm; do
    for folder in "$root"/lib64/slurm* "$root"/lib/slurm* "$root"/lib/*/slurm*; do
        [ -f "$folder/auth_munge.so" ] || [ -f "$folder/libslurmfull.so" ] || continue
        for file in "$folder"/*_*.so; do
            name=${file##*/}
            case $name in http_parser_* | jobcomp_lua.so)
                # These are often built against a library that the final image leaves out.
                case $(ldd "$file" 2> /dev/null) in
                    *libhttp_parser*"=> not found"* | *libllhttp*"=> not found"* | *liblua*"=> not found"*) continue ;;
                esac
            esac
            [ -f "$file" ] && echo "plugin ${name%.so}"
        done
        break 2
    done
done
echo "end"
