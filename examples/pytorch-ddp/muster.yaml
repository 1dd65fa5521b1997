# On this machine:   muster run --procs 2
# On three others:   muster run --hosts gpu[1-3] --procs gpu --fetch
name: digits-ddp
run: python train.py

# The script resumes from its own checkpoints, so a restart loses only the last few steps.
retries: 2
