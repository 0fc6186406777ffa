use strict;
use warnings;
use Time::HiRes qw(sleep time);

my $application = sub {
    my $end = time + substr(shift->{PATH_INFO}, 1) / 1000;
    # A signal ends a sleep early.
    sleep 0.2 while time < $end;
    return [200, ['Content-Length' => 2], ['ok']];
};
