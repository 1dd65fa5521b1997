# On this machine:   muster run --procs 2
# On three others:   muster run --hosts gpu[1-3] --fetch
name: digits-jax
framework: jax
run: python train_jax.py
