# On this machine:   muster run
# On three others:   muster run --hosts gpu[1-3] --fetch
name: digits-parameter-server
framework: tensorflow
run: python train_ps.py

# The evaluator reads the checkpoints that the chief writes, so these two need the same disk.
# Nodes are dealt to hosts in this order, which on three hosts puts both on the first.
# With a shared file system any number of hosts will do.
roles:
  chief: {}
  worker: {nodes: 2, daemon: true}
  evaluator: {standalone: true}
  ps: {daemon: true}

linger: 2m
