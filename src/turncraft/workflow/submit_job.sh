# Usage: source submit_job.sh POOL_DIRECTORY PYTHON SCRIPT
# Asks the WorkerPool to run SCRIPT in this shell's environment, and exits with its status.
job="$1/$$"
TURNCRAFT_SCRIPT="$3" env -0 > "$job.env"
mkfifo "$job.status"
echo $$ > "$1/requests"
read -r status < "$job.status"
exit "$status"
