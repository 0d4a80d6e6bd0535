D = dict(
    two=0,
    soapmix=0,
    obs=4,
    turn=50,
    cov=0.95,
    head=1.0,
    mix=1.0,
    lines_lr=1.0,
    scale_lr=1.0,
    mix_lr=1.0,
    sup=0.5,
    sharp=0,
    scale_l1=0.0,
    mix_wd=0.0,
    head_lr=1.0,
)
K = dict(D)
